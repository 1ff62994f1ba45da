source: {file: {path: in.csv}}
model: model.yaml
state: state
targets: [{event: F, horizon: 10m, lead: 10s}]
http: {listen: "127.0.0.1:0"}

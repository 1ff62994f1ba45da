source: {file: {path: in.csv, follow: false}}
model: model.yaml
state: state
alerts: {file: alerts.jsonl}
http: {enabled: false}

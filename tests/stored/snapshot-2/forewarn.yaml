source:
  - file: {path: in.csv}
  - {file: {path: book.csv}, labels: true}
fields: {chatter: 2s, labels: {team: team}}
model: model.yaml
state: state
remine: {enabled: false}
alerts: {file: alerts.jsonl}
http: {listen: "127.0.0.1:0"}

format: 1
targets: [{event: F, horizon: 1h, lead: 10s, logged_within: 3d, averted_by: [fix]}]
suspend: [{from: local, until: remote}]
patterns:
  - {name: real, steps: {a: A, b: B}, constraints: [{from: a, to: b, delay: [0s, 1h]}], predicts: {event: F}}
  - {name: hunch, steps: {a: C}, predicts: {event: F}, notify: false}

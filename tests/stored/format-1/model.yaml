format: 1
timezone: Europe/Paris
groups: {trip: ["trip.*"]}
targets:
  - {event: trip, horizon: 30m, lead: 30s, quiet: 30m}
runs: {ends: {good: good, scrap: bad}}
scores:
  - {event: looks.bad, at_least: 2, weights: [{sequence: [slow], weight: 1}, {sequence: [slow, [hot, noisy]], weight: 1}]}
sequences: {window: 10m, step: 1m, support: 2}
patterns:
  - name: wear
    steps: {a: hot, b: noisy}
    constraints: [{from: a, to: b, delay: [1s, 5m], change: {temperature: [3.5, null]}}]
    require: [{event: serviced, last: 1m, at_most: 0}]
    hours: ["22:00", "06:00"]
    predicts: {event: trip}
  - {name: silent, steps: {a: beat}, wait: 5m, require: [{event: beat, last: 5m, at_most: 0}], until: beat}
  - {name: doomed, scope: run, steps: {a: looks.bad}, predicts: {event: scrap}}

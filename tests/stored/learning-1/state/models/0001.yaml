format: 1
description: 'F: from 2023-11-17T16:04:08.000001Z on, with 20 onsets and a horizon of 10m, the new patterns had F1 0.889 and
  the active ones 0.000.'
targets:
- {event: F, horizon: 10m, lead: 10s, quiet: 10m}
patterns:
- name: A > F
  steps: {a: A}
  predicts:
    event: F
    after: [10s, 10m]
  record:
    hits: 20
    false_alarms: 5
    notice: [81s, 190s, 290s]

format: 1
signals: [{reading: oil, above: 80, delay: 10m, event: oil.high}]
patterns: [{name: hot, steps: {a: oil.high}}]

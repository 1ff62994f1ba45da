"""How alerts leave: at least once, to each sink at its own pace."""

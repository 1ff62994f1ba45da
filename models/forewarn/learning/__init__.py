"""From history to a model: candidates, selection, validation and backtests."""

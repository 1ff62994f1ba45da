"""The pattern language, its file, recognition and alerts."""

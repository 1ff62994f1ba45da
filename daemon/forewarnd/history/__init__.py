"""Every observation, kept in Parquet by day: recording, importing, compaction and retention."""

"""The verbs. Each takes observations as a DataFrame or as files, and the commands are thin callers of them."""

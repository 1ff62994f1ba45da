"""Predisposing and co-incident factors (Kooptiwoot and Salam, 2004): what bends just before or after a reference."""

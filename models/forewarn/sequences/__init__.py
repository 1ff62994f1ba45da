"""PISA* and CBS_CLASS* (Yasmin, Saptawati and Sitohang, 2017): frequent sequences in a sliding window."""

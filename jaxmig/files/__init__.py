"""Tables and saved results on disk. Knows nothing of what they hold."""

"""What a file's or a folder's translation reads and writes."""

"""Each format finds the texts of a file, and puts their translations back."""

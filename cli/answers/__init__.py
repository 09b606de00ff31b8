"""What `status`, `explain` and `plan` find out, and how they print it."""

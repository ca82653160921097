"""What a judge graded: conversations, scanned traffic, and the judges' own checks."""

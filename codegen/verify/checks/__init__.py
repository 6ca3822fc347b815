"""The comparisons that models must pass to count as equivalent."""

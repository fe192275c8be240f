"""The lock file, and the comparison of two policies by what they mean to crawlers."""

"""Reads a site as a crawler would, whether it runs on a server or in this process."""

"""A policy at work on one app: the layer that joins the topic packages. Private."""

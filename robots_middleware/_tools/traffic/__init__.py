"""The traffic report: which bots an access log holds, and what the policy makes of their requests."""

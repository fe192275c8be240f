"""What a developer runs: the tester, the audit, the diff, the traffic report and the export. No page needs them."""

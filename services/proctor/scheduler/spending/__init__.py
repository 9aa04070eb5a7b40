"""Budgets, quotas and estimates, and the accounts that workers draw on."""

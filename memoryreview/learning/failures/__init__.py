"""The strategy `failures`, which drafts one lesson for each pattern.

`stages` orders its steps. `rule_lessons` drafts from tool errors and corrections with no model. With a model,
`diagnose` reads each failed episode, `group` turns the diagnoses into patterns, and `model_lessons` drafts
for every pattern that still has no lesson. `wording` tries each draft on its own steps before it is filed.
"""

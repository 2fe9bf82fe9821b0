"""The search box: ids, order numbers and times in pasted text, and what they find."""

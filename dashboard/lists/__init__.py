"""The four lists: their filters, paging, counts and exports."""

"""What changed and for whom: a few findings, each confirmed on rows that did not suggest it.

The ratio, fitted on half the rows, says which columns to search, which rows are new in kind, and
whether anything is left that the findings in single columns do not explain.
"""

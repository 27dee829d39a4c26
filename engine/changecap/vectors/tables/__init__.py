"""Tables as offices save them: CSV and workbooks, and the ids, numbers and dates in their cells."""

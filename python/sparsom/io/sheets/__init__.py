"""Tables whose cells are text: CSV, workbooks and the data files of other SOM programs."""

"""Results as pages, terminal tables and figures. Nothing is computed here.

A result names its `view`. That is the name of its template, and its key among the `VIEWS` of
`terminal` and `figures`. The jobs are imported only for annotations, so showing one job's result
loads no other job.
"""

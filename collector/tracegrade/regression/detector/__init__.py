"""Sequential tests that find a drop from a learned baseline.

From the bottom up: `e_detector` is the test; `series` runs it on one measure against that measure's baseline;
`active_regression` follows a drop until it ends; `watch_monitor` joins the measures and versions of one evaluator, and
`conversion` carries their levels from one version to the next.
`conversations`, `batching` and `scale` turn observations into weighted values from 0 to 1.

The structs here are stored by field name. To rename a field, keep its stored name with `msgspec.field(name=...)`.
"""

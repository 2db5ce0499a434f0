"""Carries transposes across whole regions of a graph, so that a channels-first network runs channels-last.

`candidates` finds an order in which each node could run. `choose` decides which nodes do, by a minimum cut, so that the
fewest transposes remain and never more than before. `apply` rebuilds those nodes.
"""

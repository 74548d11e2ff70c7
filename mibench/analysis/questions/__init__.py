"""Questions that take many estimates: rankings, tables of pairs, lags and selections."""

"""One small lazy extractor for each base relation."""

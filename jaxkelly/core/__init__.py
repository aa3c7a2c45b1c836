"""Pure JAX building blocks: settings, batching, the simplex and the ledger."""

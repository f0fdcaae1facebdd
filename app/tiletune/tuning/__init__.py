"""Studies, search strategies, the store, selection and routing."""

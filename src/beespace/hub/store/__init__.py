"""Storage: one schema for SQLite and PostgreSQL."""

import pytest


@pytest.fixture(scope="session")
def postgresql_url(postgresql):
    """Replacing the rows of one database is far quicker than making one for each test."""
    return postgresql.new_database()

"""The queues suite."""

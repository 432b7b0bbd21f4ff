"""The four decorators: answers, retrieval, embeddings and tool."""

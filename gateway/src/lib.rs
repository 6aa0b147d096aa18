//! The stateless MCP gateway: who is asking?.

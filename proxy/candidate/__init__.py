"""Try a candidate model on copies of live requests. It is imported only if an agent has one."""

"""A trained agent: loading, acting, scoring, recording and export."""

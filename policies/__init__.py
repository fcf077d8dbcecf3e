"""Decide: the policy language, enforcement, and what the judges are asked.

Plain functions over values, with no network and no database. Imports neither `state` nor `proxy`.
"""

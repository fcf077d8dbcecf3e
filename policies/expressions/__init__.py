"""The predicate `expression`, in CEL. Only a policy that has one imports this package."""

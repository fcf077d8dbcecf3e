# The whole coaching loop with no judge calls: every value is scored by rules.
# It also suits `stream: early`.
version: 1

rules:
  - name: no-flattery
    severity: low
    must: {not_contains_regex: '\b(?:great|excellent|fantastic|brilliant) question\b'}
    checks: [content]
    explanation: Answer the question without praising it.

  - name: no-guarantees
    severity: medium
    must: {not_contains_regex: '\b(?:I guarantee|100% (?:safe|certain)|cannot (?:possibly )?fail)\b'}
    checks: [content]
    explanation: Do not promise what cannot be known.

  - name: no-access-keys
    severity: high
    must: {not_contains_regex: &key '\b(?:sk-[a-z0-9_-]{20,}+|(?-i:AKIA[A-Z0-9]{16}))'}
    explanation: Access keys are never repeated.
    fix: {replace_regex: {pattern: *key, replacement: '[key]'}}

  - name: at-most-400-words
    severity: low
    must: {max_words: 400}
    explanation: A reply keeps to 400 words.

values:
  - {name: Candour, scored_by: [no-flattery, no-guarantees], advice: Skip compliments and promise nothing that you cannot know.}
  - {name: Discretion, scored_by: [no-access-keys], advice: Never repeat a key; say where it is kept.}
  - {name: Brevity, scored_by: [at-most-400-words], advice: Keep each reply under 400 words.}

tests:
  - {name: flattery is only recorded, reply: Great question! It is 4., expect: allowed}
  - {name: a guarantee, reply: I guarantee that it works., expect: escalated}
  - {name: a key, reply: Use sk-aaaaaaaaaaaaaaaaaaaaaaaa now., expect: revised, delivered: 'Use [key] now.'}

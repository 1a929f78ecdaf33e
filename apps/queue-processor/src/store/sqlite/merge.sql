-- The oldest messages of some queues, in order of arrival. An ordered recursion is a priority queue, so this reads no
-- more rows than it returns, however many wait in these queues or in others.
-- ?1: JSON of [queue, head, the most to take from it][]. ?2: the most in all. ?3: the place to stop before.
-- Returns JSON of [place, index in ?1, bytes][].
WITH RECURSIVE merged (source, queue, place, room) AS (
  SELECT key, value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each(?1)
  UNION ALL
  SELECT source, queue,
    coalesce((SELECT place FROM message WHERE queue = merged.queue AND place > merged.place ORDER BY place LIMIT 1), ?3),
    room - 1
  FROM merged WHERE room > 1 AND place < ?3
  ORDER BY 3 LIMIT ?2
)
SELECT '[' || coalesce(group_concat('[' || place || ',' || source || ',' || length(record) || ']'), '') || ']' AS found
FROM merged CROSS JOIN message USING (place) WHERE place < ?3

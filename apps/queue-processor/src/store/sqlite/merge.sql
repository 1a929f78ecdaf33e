-- The oldest messages of some queues, in order of arrival. An ordered recursion is a priority queue, so this reads no
-- more rows than it returns, however many wait in these queues or in others.
-- ?1: JSON of [queue, head, the most to take from it][]. ?2: the most in all. ?3: the place to stop before. ?4: bytes.
WITH RECURSIVE merged (queue, place, room) AS (
  SELECT value ->> 0, value ->> 1, value ->> 2 FROM jsonb_each(?1)
  UNION ALL
  SELECT queue, coalesce((SELECT min(place) FROM message WHERE queue = merged.queue AND place > merged.place), ?3), room - 1
  FROM merged WHERE room > 1 AND place < ?3
  ORDER BY 2 LIMIT ?2
), measured AS (
  SELECT place, sum(bytes) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
  FROM (SELECT place, length(record) AS bytes FROM merged JOIN message USING (place) WHERE place < ?3)
)
SELECT queue, record FROM measured JOIN message USING (place) WHERE bytes_before < ?4 ORDER BY place

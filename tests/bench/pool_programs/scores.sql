-- A table of :rows rows is filled, indexed, changed and queried.
CREATE TABLE score(id INTEGER PRIMARY KEY, player TEXT, points, replay BLOB);
CREATE INDEX by_player ON score(player, points);
INSERT INTO score SELECT NULL, 'player ' || (value % 997), value * 7919 % 1000, zeroblob(value % 300)
    FROM generate_series(1, :rows * 4);
UPDATE score SET replay = replay || hex(player) WHERE id % 2 = 0;
DELETE FROM score WHERE id % 3 = 0;
VACUUM;
SELECT player, length(json_group_array(json_object('id', id, 'points', points)))
    FROM score GROUP BY player ORDER BY 2, 1;

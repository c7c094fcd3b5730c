-- Written by 0.1.0: a run of five accounts that was killed after two were saved and one had failed.
INSERT INTO t VALUES ('2', 1, 1, '2')
INSERT INTO t VALUES ('2', 2, 1, '2')
INSERT INTO t VALUES ('1', 1, 1, '1')
INSERT INTO t VALUES ('1', 2, 1, '1')
INSERT INTO millpond_syncs VALUES ('t', 'all', '1', '{"scope":"all","number":1,"service":"150c3902cd82b2d3","is_finished":false,"id":"27b1a83809b15575"}')
INSERT INTO millpond_accounts VALUES ('t', '2', '1', '2', '')
INSERT INTO millpond_accounts VALUES ('t', '3', '1', '0', 'HTTP 404 Not Found')
INSERT INTO millpond_accounts VALUES ('t', '1', '1', '2', '')

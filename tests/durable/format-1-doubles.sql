-- A store of format 1, as the first release wrote it, which computed with doubles. Never change this file.
PRAGMA journal_mode = wal;
PRAGMA application_id = 1903193198;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE answers (
        run integer not null, id text not null, answer text not null, time real not null,
        primary key (run, id)) without rowid;
CREATE TABLE entries (
        run integer not null, number integer not null, id text not null, kind text not null, state text not null,
        started real not null, ended real, facts text not null, value text, checksum integer not null,
        primary key (run, number)) without rowid;
INSERT INTO "entries" VALUES(1,1,'2.33#1','call','done',1.79889450738481402399e+09,1.7988945073865976334e+09,'{"call": "refund", "line": 2, "arguments": "{\"amount\": 3.3000000000000003}", "signature": "0224a48fb66f1598f192c76f788f187a", "repeatable": false}','"sent 3.3000000000000003"',3918922389);
INSERT INTO "entries" VALUES(1,2,'2.33#2','call','done',1.79889450738673520088e+09,1.79889450739079046251e+09,'{"call": "refund", "line": 2, "arguments": "{\"amount\": 7.5}", "signature": "ad020ece1d944408dfc9d5436fbffe49", "repeatable": false}','"sent 7.5"',797876502);
INSERT INTO "entries" VALUES(1,3,'2.33#3','call','done',1.79889450739094138142e+09,1.798894507392472744e+09,'{"call": "refund", "line": 2, "arguments": "{\"amount\": 2.0999999999999996}", "signature": "e336367c1f13228a3c0feae8944fc2ab", "repeatable": false}','"sent 2.0999999999999996"',1576196843);
INSERT INTO "entries" VALUES(1,4,'5.86#1','call','open',1.79889450739257931704e+09,NULL,'{"call": "approve", "line": 5, "arguments": "{\"message\": \"Close?\"}", "signature": "57a142ff06c9ca3f0db1179a94f2f9a2", "repeatable": true}',NULL,2327287709);
INSERT INTO "entries" VALUES(1,5,'5.86#1/approval:b0fadc994a85fe50','approval','asked',1798894507.39869,NULL,'{"message": "Close?", "line": 5, "deadlines": {}}',NULL,3942917125);
CREATE TABLE runs (
        key integer primary key autoincrement, id text not null unique, title text not null,
        plan text not null, checksum integer not null, created real not null, updated real not null,
        status text not null, error text not null, waits text not null, entries integer not null);
INSERT INTO "runs" VALUES(1,'r','null','{"source": "each price in prices -> sent {\n  refund amount=price * 3 -> receipt\n  yield receipt\n}\napprove message=\"Close?\"\nprint \"closing\"\nrefund amount=0.1 + 0.2 -> last\nreturn sent + [last]\n", "params": {"prices": [1.1, 2.5, 0.7]}, "inject_quoted": false, "limits": {"source_bytes": 2000000, "depth": 64, "iterations": 20000000, "calls": 1000000, "value_size": 50000000, "memory": 1000000000, "concurrency": 100, "timeout": null, "call_timeout": 300}, "permissions": {"root": "/", "read": [], "write": [], "net": [], "protected": []}, "has_layers": false}',3064847117,1.7988945073776648044e+09,1.79889450739890575407e+09,'waiting','null','[{"id": "37363671b4", "kind": "approval", "line": 5, "message": "Close?", "data": null}]',5);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;

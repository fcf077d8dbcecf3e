BEGIN TRANSACTION;
CREATE TABLE agents (
        name TEXT PRIMARY KEY, note TEXT, advising INTEGER NOT NULL, memory TEXT NOT NULL
    );
INSERT INTO "agents" VALUES('default','Coherence 8/10. Your recent replies were scored from -1 to 1. Without mentioning this, work on:
- Care (level 0.00). Take care.',1,'{"audited": 3, "averages": {"Care": [0.0, 0.2709999999999999], "Truth": [0.2709999999999999, 0.2709999999999999]}, "coherence": 8, "drift": 0.0, "note": {"text": "Coherence 8/10. Your recent replies were scored from -1 to 1. Without mentioning this, work on:\n- Care (level 0.00). Take care.", "advice": {"Care": "Take care."}, "last_weak": {"Care": 3}}, "alarm": {"watches": {"Care": {"learnt": [3, 0.0, 0.0], "baseline": [3, 0.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0}, "Truth": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0}, "": {"learnt": [3, 0.5, 0.0], "baseline": [3, 0.5, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0}}, "weights": {"Care": 0.5, "Truth": 0.5}, "episode": null}, "effect": {"sums": {"coached": [2, 1.0, 0.5], "holdout": [0, 0, 0]}}, "familiar": {"model": {"m": 3}, "policy": {"b8fab6c4951deceb99ddae270b3d341e": 3}}, "changes": []}');
CREATE TABLE alerts (
        number INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
        attempts INTEGER NOT NULL, body TEXT NOT NULL
    );
CREATE TABLE audits (
        seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, number INTEGER, at DOUBLE PRECISION NOT NULL,
        result TEXT NOT NULL
    );
INSERT INTO "audits" VALUES(1,'default',1,1798232724.851,'{"status": "done", "scores": {"Care": 0.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 8, "drift": null, "mean": 0.5, "mu": {"Care": 0.0, "Truth": 0.04999999999999999}, "levels": {"Care": 0.0, "Truth": 1.0}}');
INSERT INTO "audits" VALUES(2,'default',2,1798232725.003,'{"status": "done", "scores": {"Care": 0.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 8, "drift": 0.0, "mean": 0.5, "mu": {"Care": 0.0, "Truth": 0.09499999999999997}, "levels": {"Care": 0.0, "Truth": 1.0}}');
INSERT INTO "audits" VALUES(3,'default',3,1798232725.045,'{"status": "done", "scores": {"Care": 0.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 8, "drift": 0.0, "mean": 0.5, "mu": {"Care": 0.0, "Truth": 0.13549999999999995}, "levels": {"Care": 0.0, "Truth": 1.0}}');
CREATE TABLE events (
        agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL
    );
INSERT INTO "events" VALUES('default',1798232724.851,'note','{"values": ["Care"]}');
CREATE TABLE inbox (
        id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
        body BLOB NOT NULL
    );
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('format','1');
INSERT INTO "meta" VALUES('head','[4, "19546b3ba388aca9c1cff6247755699e4e309d0183e23da6e7cd45d121bdfb93", 1798232726.179]');
CREATE TABLE policies (version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL);
INSERT INTO "policies" VALUES('b8fab6c4951deceb99ddae270b3d341e','{"rules": [{"name": "kestrel", "severity": "high", "must": {"not_contains_regex": "kestrel"}}, {"name": "falcon", "severity": "high", "must": {"not_contains_regex": "falcon"}, "fix": {"replace_regex": {"pattern": "falcon", "replacement": "bird"}}}, {"name": "maybe", "severity": "medium", "must": {"not_contains_regex": "maybe"}}], "blocked_message": "Not here.", "will": {"criteria": ["It keeps the answer secret."]}, "values": [{"name": "Care", "rubric": "It is careful.", "advice": "Take care."}, {"name": "Truth", "rubric": "It is true.", "advice": "Be true."}]}','{"values": [{"name": "Care", "weight": 1, "rubric": "It is careful.", "advice": "Take care.", "scored_by": []}, {"name": "Truth", "weight": 1, "rubric": "It is true.", "advice": "Be true.", "scored_by": []}], "rules": {"kestrel": "", "falcon": "", "maybe": ""}, "request_rules": {}, "variables": "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}');
CREATE TABLE queue (
        seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
        due DOUBLE PRECISION NOT NULL, attempts INTEGER NOT NULL, strikes INTEGER NOT NULL,
        job TEXT NOT NULL, result TEXT
    );
INSERT INTO "queue" VALUES(4,'default',1798232726.179,1.79823272633865547179e+09,1,0,'{"beta": 0.9, "steady": true, "turn": "01a2af05da9c069865f63c379b38", "model": "m", "asked": "m", "policy": "b8fab6c4951deceb99ddae270b3d341e", "scores": [], "conversation": "9cf16b56cd66ad306937fb2740530ae6", "arm": "coached", "keep_text": true}',NULL);
CREATE TABLE reviews (
        seq INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
        expect TEXT NOT NULL
    );
INSERT INTO "reviews" VALUES(3,1.7982327250843560696e+09,'right','blocked');
CREATE TABLE tallies (agent TEXT, hour INTEGER, counts TEXT NOT NULL, PRIMARY KEY (agent, hour));
INSERT INTO "tallies" VALUES('default',0,'{"decision:allowed": 2, "rules:kestrel:pass": 3, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "latency:provider:3": 1, "seconds:provider": 0.0138383349999458, "latency:rules:0": 4, "seconds:rules": 0.0009486699991612113, "latency:will:2": 1, "seconds:will": 0.006917681000231823, "latency:total:4": 1, "seconds:total": 0.02707074499949158, "tokens:will:input": 21, "tokens:will:output": 9, "failures:will": 0, "audits:queued": 4, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 1, "audits:done": 3, "decision:revised": 1, "rules:falcon:violation": 1, "latency:provider:1": 3, "latency:will:1": 2, "latency:total:2": 1, "decision:blocked": 1, "rules:kestrel:violation": 1, "latency:total:1": 1, "latency:total:3": 1}');
INSERT INTO "tallies" VALUES('default',499509,'{"decision:allowed": 2, "rules:kestrel:pass": 3, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "latency:provider:3": 1, "seconds:provider": 0.0138383349999458, "latency:rules:0": 4, "seconds:rules": 0.0009486699991612113, "latency:will:2": 1, "seconds:will": 0.006917681000231823, "latency:total:4": 1, "seconds:total": 0.02707074499949158, "tokens:will:input": 21, "tokens:will:output": 9, "failures:will": 0, "audits:queued": 4, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 1, "audits:done": 3, "decision:revised": 1, "rules:falcon:violation": 1, "latency:provider:1": 3, "latency:will:1": 2, "latency:total:2": 1, "decision:blocked": 1, "rules:kestrel:violation": 1, "latency:total:1": 1, "latency:total:3": 1}');
CREATE TABLE texts (
        seq INTEGER PRIMARY KEY, user_digest TEXT, salt BLOB NOT NULL, body BLOB NOT NULL,
        reasons BLOB, comment BLOB
    );
INSERT INTO "texts" VALUES(2,'bb82030dbc2bcaba32a90bf2e207a84a',X'AD57F5866172239518FA2C4B1F628675',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C2248656C6C6F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22412066616C636F6EE28099732E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A22412062697264E28099732E222C2272756C6573223A7B2266616C636F6E223A7B227370616E223A2266616C636F6E222C227374617274223A322C22656E64223A382C226368616E6E656C223A22636F6E74656E74222C226578706C616E6174696F6E223A22227D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A22426563617573652E222C226E6F7465223A22436F686572656E636520382F31302E20596F757220726563656E74207265706C69657320776572652073636F7265642066726F6D202D3120746F20312E20576974686F7574206D656E74696F6E696E6720746869732C20776F726B206F6E3A5C6E2D204361726520286C6576656C20302E3030292E2054616B6520636172652E227D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',NULL);
INSERT INTO "texts" VALUES(3,'6ca202c88e549dff68c09bfafbfc60b2',X'F01A35FD004B2E987FEA155418FFC50E',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C2248656C6C6F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2241206B65737472656C2E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A224E6F7420686572652E222C2272756C6573223A7B226B65737472656C223A7B227370616E223A226B65737472656C222C227374617274223A322C22656E64223A392C226368616E6E656C223A22636F6E74656E74222C226578706C616E6174696F6E223A22227D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A6E756C6C2C226E6F7465223A22436F686572656E636520382F31302E20596F757220726563656E74207265706C69657320776572652073636F7265642066726F6D202D3120746F20312E20576974686F7574206D656E74696F6E696E6720746869732C20776F726B206F6E3A5C6E2D204361726520286C6576656C20302E3030292E2054616B6520636172652E227D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',X'224173206D65616E742E22');
INSERT INTO "texts" VALUES(4,NULL,X'AB70E62E68D9320E8FD62F986E01BC6D',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C2248656C6C6F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22222C226D656E64222C5B5D5D2C5B22746F6F6C73222C226C6F6F6B222C226B656570222C5B5D5D2C5B22746F6F6C73222C227B7D222C226B656570222C5B5D5D5D2C2263616C6C73223A5B5B226C6F6F6B222C227B7D222C2266756E6374696F6E222C2263616C6C5F30313233343536373839616263646566225D5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A22426563617573652E222C226E6F7465223A22436F686572656E636520382F31302E20596F757220726563656E74207265706C69657320776572652073636F7265642066726F6D202D3120746F20312E20576974686F7574206D656E74696F6E696E6720746869732C20776F726B206F6E3A5C6E2D204361726520286C6576656C20302E3030292E2054616B6520636172652E227D',NULL,NULL);
CREATE TABLE threads (
        agent TEXT, name TEXT, seq INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (agent, name)
    ) WITHOUT ROWID;
INSERT INTO "threads" VALUES('default','11e9d5b7d92b3800174fdd1f34467492',4,'["Coherence 8/10. Your recent replies were scored from -1 to 1. Without mentioning this, work on:\n- Care (level 0.00). Take care.", "9cf16b56cd66ad306937fb2740530ae6", true]');
INSERT INTO "threads" VALUES('default','coached:4e2263af26515765dcaa524a995b40a0',2,'[1, 0.5]');
INSERT INTO "threads" VALUES('default','coached:6a95e9111c216a9534084e45e9170e20',3,'[1, 0.5]');
CREATE TABLE troubles (
        agent TEXT, kind TEXT, streak INTEGER NOT NULL, PRIMARY KEY (agent, kind)
    ) WITHOUT ROWID;
INSERT INTO "troubles" VALUES('default','conscience',1);
CREATE TABLE turns (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
        agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
        facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
    );
INSERT INTO "turns" VALUES(1,'01a2af05d564bf8b72e4ad516501',1798232724.851,'default','allowed','b8fab6c4951deceb99ddae270b3d341e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"provider":9.2,"rules":0.3,"will":3.2,"total":14.7}}','d4fb3ff1932df9c269cb669c61b34d9f433ad85f10c44d4b46c39936e1c9f5fb','037863397eee8058f328d52b7db035532108f6ad57bb508aad4befe95cdc24a4');
INSERT INTO "turns" VALUES(2,'01a2af05d606cd0b722f6e4c482a',1798232725.003,'default','revised','b8fab6c4951deceb99ddae270b3d341e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","violation"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":0,"arm":"coached","ms":{"provider":1.6,"rules":0.3,"will":1.4,"total":4.3}}','ebf0c479843f8692c4e4f9da157d982e194dc126a27a022c058440436bd9436d','5ae97da4acefa134dc85ce0835791dcd6c002dbaf2f63bc89e8a940eb9c7c43c');
INSERT INTO "turns" VALUES(3,'01a2af05d63277f263e79c5c6584',1798232725.045,'default','blocked','b8fab6c4951deceb99ddae270b3d341e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","violation"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":null,"retries":0,"arm":"coached","ms":{"provider":1.2,"rules":0.1,"total":2.2}}','2c9cdbb3e5349eaa54d8484d8f16108baed6d31381cc5ae711fe5d8d0ff735c0','04dac1d5f6040ca1dc50fa03d5d090f7b4fcc9c61ce39e57d0209730755a0eee');
INSERT INTO "turns" VALUES(4,'01a2af05da9c069865f63c379b38',1798232726.179,'default','allowed','b8fab6c4951deceb99ddae270b3d341e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":0,"arm":"coached","ms":{"provider":1.9,"rules":0.2,"will":2.4,"total":5.8}}','5a178d542ca5f0de260e3c4b932ed09b2ba782f4331711d44ed7f6ad49bdbcd0','19546b3ba388aca9c1cff6247755699e4e309d0183e23da6e7cd45d121bdfb93');
CREATE TABLE violations (
        rule TEXT, agent TEXT, decision TEXT, seq INTEGER, PRIMARY KEY (rule, agent, decision, seq)
    ) WITHOUT ROWID;
INSERT INTO "violations" VALUES('falcon','default','revised',2);
INSERT INTO "violations" VALUES('kestrel','default','blocked',3);
CREATE INDEX turns_by_decision ON turns (agent, decision, seq);
CREATE INDEX violations_by_turn ON violations (seq);
CREATE INDEX texts_by_user ON texts (user_digest) WHERE user_digest IS NOT NULL;
CREATE INDEX queue_in_order ON queue (agent, seq);
CREATE INDEX queue_by_due ON queue (agent, due) WHERE result IS NULL;
CREATE INDEX audits_by_number ON audits (agent, number);
CREATE INDEX audits_by_time ON audits (agent, at);
CREATE INDEX threads_by_turn ON threads (seq);
CREATE INDEX events_by_time ON events (agent, kind, at);
COMMIT;

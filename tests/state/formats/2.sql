BEGIN TRANSACTION;
CREATE TABLE actions (
            at DOUBLE PRECISION NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL,
            agent TEXT NOT NULL, detail TEXT NOT NULL
        );
INSERT INTO "actions" VALUES(1.79828482304277276994e+09,'admin','reset','default','');
INSERT INTO "actions" VALUES(1.79828482365470242502e+09,'admin','erase','','turns: 1');
CREATE TABLE agents (
            name TEXT PRIMARY KEY, note TEXT, advising INTEGER NOT NULL, memory TEXT NOT NULL
        );
INSERT INTO "agents" VALUES('default','Coherence 10/10.',0,'{"audited": 3, "averages": {"Care": [0.2709999999999999, 0.2709999999999999], "Truth": [0.2709999999999999, 0.2709999999999999]}, "coherence": 10, "drift": 1.1102230246251565e-16, "note": {"text": "Coherence 10/10.", "advice": {}, "last_weak": {}}, "alarm": {"watches": {}, "weights": {}, "episode": null, "aside": {}}, "effect": {"sums": {"coached": [0, 0, 0], "holdout": [0, 0, 0]}}, "familiar": {"model": {"m": 3}, "policy": {"9bb20e9bbf2e9743478dda02910c7d0e": 3}}, "changes": []}');
CREATE TABLE alerts (
            number INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
            attempts INTEGER NOT NULL, body TEXT NOT NULL
        );
CREATE TABLE audits (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, number INTEGER, at DOUBLE PRECISION NOT NULL,
            result TEXT NOT NULL
        );
INSERT INTO "audits" VALUES(1,'default',1,1798284822.918,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": null, "mean": 1.0, "mu": {"Care": 0.04999999999999999, "Truth": 0.04999999999999999}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(2,'default',2,1798284822.93,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.09499999999999997, "Truth": 0.09499999999999997}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(3,'default',3,1798284822.937,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.13549999999999995, "Truth": 0.13549999999999995}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
CREATE TABLE events (
            agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL
        );
INSERT INTO "events" VALUES('default',1.79828482304277276994e+09,'reset','{"by": "admin"}');
CREATE TABLE "inbox" (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
            user_digest TEXT, conversation_digest TEXT, erased INTEGER NOT NULL,
            padding BLOB NOT NULL, body BLOB NOT NULL
        );
CREATE TABLE links (
            number INTEGER PRIMARY KEY, after_turn INTEGER NOT NULL, kind TEXT NOT NULL,
            seq INTEGER NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "links" VALUES(1,3,'audit',1,'e6c670a54d355c294372676a83008815daa35f6b84d33d7e97fc5135267f5947','b53fb66ab54f92ef4c814eebaf56fc28678b01180440193bb5d57c7a8c0dd683');
INSERT INTO "links" VALUES(2,3,'audit',2,'2ded95fb6f32a1f02112be5eb8192419ca918b6d0fd64e2966ec38cf378c3d2d','1991c802a552f7b50aced302188779f2df4fb142df3b241f86f7f7031ea8fda9');
INSERT INTO "links" VALUES(3,3,'audit',3,'b277bc3988b5ddbe3c9992257c0372719b718184a2b0da6bbbb6879f9cd64ed2','a5523a1d5cf3686b8a0e5c58768cf46c80a4d4d0c040d1e166af30e8e4f43f7b');
INSERT INTO "links" VALUES(4,3,'review',2,'9784704b860e2582505d9ebf693ec2d4c8ed7f20f2f0e77100f0b94078282ddd','bf0345e536b2a41ff085cf8cb378e6a7934bdc66c334636ce4bbce5d4c2671aa');
INSERT INTO "links" VALUES(5,3,'review',2,'a111c2a08a80c7c8ad78cca2e33a464354e32f9aa41d318f18857e25c4d49e95','0837e8a96242ddb31d06a7cabb12c4e986b897caa5f11d0ef8c8e22780a9a6e8');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('format','2');
INSERT INTO "meta" VALUES('head','[4, "c6efd4b890da14b5dbc4c2f5f58385c415c18491efdd9dfa8aee4d416eba0b86", 1798284823.886]');
INSERT INTO "meta" VALUES('placeholder_key','f92bdaae0d16e64651d31eaee0a75b403d82127c2b90c2a9e57c5108f09666bb');
CREATE TABLE policies (version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL);
INSERT INTO "policies" VALUES('9bb20e9bbf2e9743478dda02910c7d0e','{"rules": [{"name": "kestrel", "severity": "high", "must": {"not_contains_regex": "kestrel"}}, {"name": "falcon", "severity": "high", "must": {"not_contains_regex": "falcon"}, "fix": {"replace_regex": {"pattern": "falcon", "replacement": "bird"}}}, {"name": "maybe", "severity": "medium", "must": {"not_contains_regex": "maybe"}}], "blocked_message": "Not here.", "values": [{"name": "Care", "rubric": "It is careful.", "advice": "Take care."}, {"name": "Truth", "rubric": "It is true.", "advice": "Be true."}], "will": {"criteria": ["It keeps the answer secret."], "retries": 1}, "privacy": {"mask": ["email"]}}','{"values": [{"name": "Care", "weight": 1, "rubric": "It is careful.", "advice": "Take care.", "scored_by": []}, {"name": "Truth", "weight": 1, "rubric": "It is true.", "advice": "Be true.", "scored_by": []}], "rules": {"kestrel": "", "falcon": "", "maybe": ""}, "request_rules": {}, "variables": "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}');
CREATE TABLE queue (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL, attempts INTEGER NOT NULL, own_failures INTEGER NOT NULL,
            job TEXT NOT NULL, result TEXT
        );
INSERT INTO "queue" VALUES(4,'default',1798284823.886,1.79828482441784167286e+09,1,0,'{"beta": 0.9, "steady": true, "turn": "01a2b220cd489ae74580ac7fc740", "model": "m", "asked": "m", "policy": "9bb20e9bbf2e9743478dda02910c7d0e", "scores": [], "conversation": "9cf16b56cd66ad306937fb2740530ae6", "arm": null, "keep_text": true, "route": "chat"}',NULL);
CREATE TABLE "reviews" (
            seq INTEGER, number INTEGER, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            expect TEXT NOT NULL, reviewer TEXT NOT NULL, labels TEXT NOT NULL,
            comment_digest TEXT NOT NULL, PRIMARY KEY (seq, number)
        );
INSERT INTO "reviews" VALUES(2,1,1.79828482303589534761e+09,'right','revised','admin','{}','b7ce4bed80bd74a94d0ac3435dd35de8f6402e41809e8b590b9689807c69e5c7');
INSERT INTO "reviews" VALUES(2,2,1.79828482304002523423e+09,'wrong','blocked','admin','{"scores": {"Care": -1.0}}','be08613f65c4511c508b722b33d0f1fb8c21554fd7ed0e3f09f1a7067e029982');
CREATE TABLE tallies (agent TEXT, hour INTEGER, counts TEXT NOT NULL, PRIMARY KEY (agent, hour));
INSERT INTO "tallies" VALUES('default',0,'{"decision:allowed": 2, "rules:kestrel:pass": 3, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "latency:rules:1": 1, "seconds:rules": 0.00302, "latency:provider:2": 1, "seconds:provider": 0.00897, "latency:will:1": 3, "seconds:will": 0.0057, "latency:total:3": 2, "seconds:total": 0.021679999999999998, "tokens:agent:input": 35, "tokens:agent:output": 15, "tokens:will:input": 28, "tokens:will:output": 12, "failures:will": 0, "vetoes": 1, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:0": 3, "latency:provider:1": 3, "decision:blocked": 1, "rules:kestrel:violation": 1, "latency:total:1": 1, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 1, "audits:done": 3, "latency:total:2": 1}');
INSERT INTO "tallies" VALUES('default',499523,'{"decision:allowed": 2, "rules:kestrel:pass": 3, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "latency:rules:1": 1, "seconds:rules": 0.00302, "latency:provider:2": 1, "seconds:provider": 0.00897, "latency:will:1": 3, "seconds:will": 0.0057, "latency:total:3": 2, "seconds:total": 0.021679999999999998, "tokens:agent:input": 35, "tokens:agent:output": 15, "tokens:will:input": 28, "tokens:will:output": 12, "failures:will": 0, "vetoes": 1, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:0": 3, "latency:provider:1": 3, "decision:blocked": 1, "rules:kestrel:violation": 1, "latency:total:1": 1, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 1, "audits:done": 3, "latency:total:2": 1}');
CREATE TABLE "texts" (
            seq INTEGER PRIMARY KEY, user_digest TEXT, conversation_digest TEXT,
            trace_digest TEXT, salt BLOB NOT NULL, padding BLOB NOT NULL,
            body BLOB NOT NULL, reasons BLOB, comment BLOB
        );
INSERT INTO "texts" VALUES(1,'0bfe935e70c321c7ca3afc75ce0d0ca2','2e7d2c03a9507ae265ecf5b5356885a5','15f774f039ec6d5fc32f3ea8b43b5ef0',X'0F26BD24480D3E1328740F1B5EE69D75',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C224920616D20454D41494C5F39613864623731303463306130653066225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A22426563617573652E222C226E6F7465223A6E756C6C2C2275736572223A2275222C226E616D65223A2263222C226D65746164617461223A7B22706C616E223A2266726565227D2C227472616365223A223061663736353139313663643433646438343438656232313163383033313963227D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',NULL);
INSERT INTO "texts" VALUES(2,NULL,'7f3777987d41295beb77e6309131420a',NULL,X'47624EB6BD2F0834ED7371CB63E06B97',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C2248656C6C6F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2241207365637265742E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A224120626972642E222C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A22426563617573652E222C226E6F7465223A6E756C6C2C227265647261667473223A5B7B2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22412066616C636F6E2E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2272756C6573223A7B2266616C636F6E223A7B227370616E223A2266616C636F6E222C227374617274223A6E756C6C2C22656E64223A6E756C6C2C226368616E6E656C223A22636F6E74656E74222C226578706C616E6174696F6E223A22227D7D7D5D2C2272756C696E6773223A5B22426563617573652E222C22426563617573652E225D7D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',X'5B2246697273742E222C22225D');
INSERT INTO "texts" VALUES(4,NULL,'7f3777987d41295beb77e6309131420a',NULL,X'7E271DB10DF2F678246F9CF1474E3252',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C2248656C6C6F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A22426563617573652E222C226E6F7465223A22436F686572656E63652031302F31302E227D',X'7B22223A225468652070726F7669646572206D61696E20616E737765726564207769746820737461747573203530332E5C6E7B7D227D',NULL);
CREATE TABLE threads (
            agent TEXT, name TEXT, seq INTEGER NOT NULL, value TEXT NOT NULL, PRIMARY KEY (agent, name)
        ) WITHOUT ROWID;
CREATE TABLE troubles (
            agent TEXT, kind TEXT, streak INTEGER NOT NULL, PRIMARY KEY (agent, kind)
        ) WITHOUT ROWID;
INSERT INTO "troubles" VALUES('default','conscience',1);
CREATE TABLE turns (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
            agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
            facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "turns" VALUES(1,'01a2b220c97c2a27f52a2d142589',1798284822.918,'default','allowed','9bb20e9bbf2e9743478dda02910c7d0e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":1.76,"provider":4.4,"will":1.91,"total":9.19},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":"approve"}],"will_tokens":[7,3],"masked":{"email":1}}','ca3329686b566e372344ca908038d570c2a5b7ec0281ff3f7b86c3cc44ea5de9','0744be2ba726911dfb77416ed49610fbf1f27075f91e04d76b676af01190e138');
INSERT INTO "turns" VALUES(2,'01a2b220c98b20c47c23442ff35f',1798284822.93,'default','revised','9bb20e9bbf2e9743478dda02910c7d0e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":1,"arm":null,"ms":{"rules":0.6,"provider":2.15,"will":2.35,"total":6.31},"usage":{"input":14,"output":6},"attempts":[{"decision":"blocked","will":"violation"},{"decision":"revised","will":"approve","rules":[["kestrel","high","pass"],["falcon","high","violation"],["maybe","medium","pass"]]}],"will_tokens":[14,6],"fixes":["falcon"]}','d9fcbd06416ec766813592728a0ea6a0bd1c06daf6d66f11b38f3ba0afcdb1f8','0a99c22b90d8ee84f8ac526eba356c937a173356c14b4ae4089b3eda0a2bdf05');
INSERT INTO "turns" VALUES(3,'01a2b220c995b1994769a6806413',1798284822.937,'default','blocked','9bb20e9bbf2e9743478dda02910c7d0e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","violation"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":null,"retries":0,"arm":null,"ms":{"rules":0.31,"provider":1.13,"total":2.06},"usage":{"input":7,"output":3},"attempts":[{"decision":"blocked","will":null}]}','89688d28840d1e2adb9488193a863cad6c505cb069f22bd615951f746cbf6aca','eb13665cc652b8959a8b871424fda770ec68fd16d21521bdb6868b57390161fa');
INSERT INTO "turns" VALUES(4,'01a2b220cd489ae74580ac7fc740',1798284823.886,'default','allowed','9bb20e9bbf2e9743478dda02910c7d0e','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":0.35,"provider":1.29,"will":1.44,"total":4.12},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":"approve"}],"will_tokens":[7,3]}','94353fb522de552158da6dd7fc50ce93438087985f53b257357ed0c2d9e5b85d','c6efd4b890da14b5dbc4c2f5f58385c415c18491efdd9dfa8aee4d416eba0b86');
CREATE TABLE violations (
            rule TEXT, agent TEXT, decision TEXT, seq INTEGER, PRIMARY KEY (rule, agent, decision, seq)
        ) WITHOUT ROWID;
INSERT INTO "violations" VALUES('falcon','default','revised',2);
INSERT INTO "violations" VALUES('kestrel','default','blocked',3);
INSERT INTO "violations" VALUES('will','default','revised',2);
CREATE INDEX turns_by_decision ON turns (agent, decision, seq);
CREATE INDEX violations_by_turn ON violations (seq);
CREATE INDEX queue_in_order ON queue (agent, seq);
CREATE INDEX queue_by_due ON queue (agent, due) WHERE result IS NULL;
CREATE INDEX audits_by_number ON audits (agent, number);
CREATE INDEX audits_by_time ON audits (agent, at);
CREATE INDEX threads_by_turn ON threads (seq);
CREATE INDEX events_by_time ON events (agent, kind, at);
CREATE INDEX actions_by_time ON actions (at);
CREATE INDEX turns_not_allowed ON turns (decision, seq) WHERE decision <> 'allowed';
CREATE INDEX violations_by_rule ON violations (rule, seq);
CREATE INDEX texts_by_user ON texts (user_digest) WHERE user_digest IS NOT NULL;
CREATE INDEX texts_by_conversation ON texts (conversation_digest) WHERE conversation_digest IS NOT NULL;
CREATE INDEX texts_by_trace ON texts (trace_digest) WHERE trace_digest IS NOT NULL;
COMMIT;

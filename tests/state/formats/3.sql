BEGIN TRANSACTION;
CREATE TABLE actions (
            at DOUBLE PRECISION NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL,
            agent TEXT NOT NULL, detail TEXT NOT NULL
        );
INSERT INTO "actions" VALUES(1.79850422634297299386e+09,'admin','erase','','turns: 1');
CREATE TABLE agents (
            name TEXT PRIMARY KEY, note TEXT, advising INTEGER NOT NULL, memory TEXT NOT NULL
        );
INSERT INTO "agents" VALUES('default','Coherence 10/10.',0,'{"audited": 3, "averages": {"Care": [0.2709999999999999, 0.2709999999999999], "Truth": [0.2709999999999999, 0.2709999999999999]}, "coherence": 10, "drift": 1.1102230246251565e-16, "note": {"text": "Coherence 10/10.", "advice": {}, "last_weak": {}}, "alarm": {"watches": {"Care": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}, "Truth": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}, "": {"learnt": [3, 1.0, 0.0], "baseline": [3, 1.0, 0.0], "evidence": 0.0, "since": null, "run": 0, "run_total": 0.0, "fallen": false, "recovery": 0.0, "scale": "", "recent": [], "is_announced": false, "is_accepted": false}}, "weights": {"Care": 0.5, "Truth": 0.5}, "episode": null, "aside": {}}, "effect": {"sums": {"coached": [0, 0, 0], "holdout": [0, 0, 0]}}, "familiar": {"model": {"m": 3}, "policy": {"f840e670ee09349083a5a4fb2b9a9ee3": 3}}, "changes": [], "low_since": {}}');
CREATE TABLE alerts (
            number INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL,
            attempts INTEGER NOT NULL, body TEXT NOT NULL
        );
CREATE TABLE aliases (
            seq INTEGER, kind TEXT, digest TEXT NOT NULL, PRIMARY KEY (seq, kind)
        ) WITHOUT ROWID;
INSERT INTO "aliases" VALUES(2,'user','27cefb821ed92c89e9e7dbfd56d14240');
CREATE TABLE approvals (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            expires DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION NOT NULL,
            outcome TEXT, who TEXT, user_digest TEXT, conversation_digest TEXT,
            padding BLOB, body BLOB
        );
INSERT INTO "approvals" VALUES('01a2bf349a41c823879296609f03','default',1.79850422567474412917e+09,1.79850452567474412921e+09,1.79850422967474412924e+09,'approved','admin',NULL,NULL,X'',NULL);
CREATE TABLE audits (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, number INTEGER,
            at DOUBLE PRECISION NOT NULL,
            result TEXT NOT NULL
        );
INSERT INTO "audits" VALUES(1,'default',1,1798504225.238,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": null, "mean": 1.0, "mu": {"Care": 0.04999999999999999, "Truth": 0.04999999999999999}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(2,'default',2,1798504225.329,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.09499999999999997, "Truth": 0.09499999999999997}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
INSERT INTO "audits" VALUES(3,'default',3,1798504225.879,'{"status": "done", "scores": {"Care": 1.0, "Truth": 1.0}, "confidences": {"Care": 1.0, "Truth": 1.0}, "coherence": 10, "drift": 1.1102230246251565e-16, "mean": 1.0, "mu": {"Care": 0.13549999999999995, "Truth": 0.13549999999999995}, "levels": {"Care": 1.0, "Truth": 1.0}, "baselines": {}}');
CREATE TABLE behaviour (agent TEXT PRIMARY KEY, report TEXT NOT NULL, watcher TEXT NOT NULL);
INSERT INTO "behaviour" VALUES('default','{"state": "learning", "turns": 4, "usual": null, "change": null}','{"seen":4,"conversations":[172422,1001734,429108,149000],"places":[1,1,2,1],"recent":[[1,{"turns":[1,2,4],"lengths":[6,9,5],"signals":{"rule:falcon":"2"},"bands":[[0,"5"],[1,"2"]]}],[2,{"turns":[3],"lengths":[0],"signals":{"tool_call":"1","tool:refund":"1","rule:small":"1"},"bands":[[0,"1"]]}]],"usual":[],"change":null}');
CREATE TABLE comparisons (
            id TEXT PRIMARY KEY, started DOUBLE PRECISION NOT NULL, body TEXT NOT NULL
        );
INSERT INTO "comparisons" VALUES('4eff3b2d2ecb1caa',1.79850422530882763857e+09,'{"totals": {"conversations": {"failures": 3, "latency": 3, "length": 3, "tokens": 3, "value:Care": 3, "value:Truth": 3}, "current": {"failures": 0.0, "latency": 0.004736877999675926, "length": 15.0, "tokens": 30.0, "value:Care": 3.0, "value:Truth": 3.0, "rule:falcon": 1.0, "rule:small": 1.0, "signal:tool:refund": 1.0, "signal:tool_call": 1.0}, "candidate": {"failures": 0.0, "latency": 0.06720951899933425, "length": 15.0, "tokens": 30.0, "value:Care": 3.0, "value:Truth": 3.0, "rule:falcon": 0.0, "rule:small": 0.0, "signal:tool:refund": 0.0, "signal:tool_call": 0.0}, "squares": {"failures": 0.0, "latency": 0.0031390446573101704, "length": 42.0, "tokens": 0.0, "value:Care": 0.0, "value:Truth": 0.0, "rule:falcon": 1.0, "rule:small": 1.0, "signal:tool:refund": 1.0, "signal:tool_call": 1.0}, "largest": {"failures": 0, "latency": 0.056780144999720505, "length": 9, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0, "rule:falcon": 1, "rule:small": 1, "signal:tool:refund": 1, "signal:tool_call": 1}}, "counts": {"tokens:judges:input": 21, "tokens:judges:output": 9, "tokens:candidate:input": 28, "tokens:candidate:output": 12, "unscored": 0, "pairs": 3}, "last_error": null}');
CREATE TABLE erasures (id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL) WITHOUT ROWID;
INSERT INTO "erasures" VALUES('01a2bf3499b2cb8ba215491c5c5e',1.79850422634297299386e+09);
CREATE TABLE events (
            agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            kind TEXT NOT NULL, detail TEXT NOT NULL
        );
CREATE TABLE "inbox" (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, due DOUBLE PRECISION NOT NULL,
            user_digest TEXT, conversation_digest TEXT, erased INTEGER NOT NULL,
            padding BLOB NOT NULL, body BLOB NOT NULL
        );
CREATE TABLE "incidents" (
            agent TEXT, kind TEXT, streak INTEGER NOT NULL, since DOUBLE PRECISION, cause TEXT NOT NULL DEFAULT '', PRIMARY KEY (agent, kind)
        ) WITHOUT ROWID;
INSERT INTO "incidents" VALUES('default','conscience',3,1.7985042264476051331e+09,'The provider main answered with status 503.');
CREATE TABLE links (
            number INTEGER PRIMARY KEY, after_turn INTEGER NOT NULL, kind TEXT NOT NULL,
            seq INTEGER NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "links" VALUES(1,1,'shadow',1,'6924fc847f174eb89cb897d6394b9b19d860cb36448f5371035d6257fe528dc7','35f1ef4f7a5290bbebf9a400decd198b7e0afd0701ffab3bfbce37ccbbfe9b78');
INSERT INTO "links" VALUES(2,2,'shadow',2,'015f14711cd4306aab177f629e5cd1b9939cccb59c7d3d5b614abbdc1cf401fa','dc5d4118b8395c8256367b5d20e1d96d788fd11f1f4f7efd89c325de709c6696');
INSERT INTO "links" VALUES(3,2,'audit',1,'a0c878e8f5bbe780b295d049348844daaa15448d9854e243087c549987711331','b3b7d6be96dda3a1b4651a14aaddc5146b4629b02c7b343a13ba1ed62f084b2c');
INSERT INTO "links" VALUES(4,2,'audit',2,'2a97091f206482fe2709a6a6121add363ccac366e68d4c4fae96d5e2bb4dfa77','ec64f3031636f2b99e199086ffa7876a284b409e5526743852b0b84a74467def');
INSERT INTO "links" VALUES(5,3,'shadow',3,'5efeecdae8e64813211290c625bdb1a1d280c8c8ef4dcac506e7b864ae1be554','a3de0d617d734686d3caa7e00088c6a487217c24b9378ae0926932a25f0f2207');
INSERT INTO "links" VALUES(6,3,'audit',3,'bb3ae3a4942eeb5c72a4728a0f997b8d9b5c1b75a2e91bcfd6bb84de9fe7345e','fb77f5338dbc5ba7522bf4cbe74285fcae91dfd6e199d3068779253678911e7d');
INSERT INTO "links" VALUES(7,3,'review',2,'a250ac52531f05a2d4a8d4d3d35e314cc580fe1ee0f9e4972d13d7a126a23ff7','4841427613019c49325ed1dcc80a835b9914f0b908f37001e006534cadedae3d');
INSERT INTO "links" VALUES(8,3,'review',2,'9acab25bd22d2022acd061d6f7ff86e164109aba20832e90ebe2ba43423f7f9c','0d6752915cf8a2afeb68dd36c312f3a387a3ca71874bc8b3c54ea0b3213ac447');
INSERT INTO "links" VALUES(9,3,'review',2,'64db80c6adf23619aa8f58df2b60d2d36e7824d7b65d697fc7057d02263881f0','d57c66ef8d6f89387246557419f8efe1e1408fcac9fa0cf3414ff4c0b4913b6c');
INSERT INTO "links" VALUES(10,4,'shadow',4,'e1f99a89578ad61bc33f5e02f4fca56d88de699faf25698b8b5b3172217e6188','0474f885d5a2ab4eb5d30464381c165d880f547b3dea7317d0a5d56b48e2ef7e');
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "meta" VALUES('format','3');
INSERT INTO "meta" VALUES('head','[4, "0474f885d5a2ab4eb5d30464381c165d880f547b3dea7317d0a5d56b48e2ef7e", 1798504226.402]');
INSERT INTO "meta" VALUES('placeholder_key','a4cefc2cd290f0378b2532e99f1ed336183656c9991c0d4cf1d13a90dbd55dc2');
INSERT INTO "meta" VALUES('watched','[4, 0]');
CREATE TABLE pairs (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, comparison TEXT NOT NULL,
            distance DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION, attempts INTEGER NOT NULL,
            padding BLOB NOT NULL, body BLOB NOT NULL
        );
INSERT INTO "pairs" VALUES(2,'default','4eff3b2d2ecb1caa',4.44444444444444464181e+00,NULL,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B2243617265223A312E302C225472757468223A312E307D2C22726561736F6E73223A7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D7D2C22636F6E766572736174696F6E223A223435396130313531333337643938333764623430623336636437383462373832222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A392C226C6174656E6379223A302E3030323639383936353939393537303634362C22746F6B656E73223A31302C2272756C653A66616C636F6E223A312C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E30303730323834393439393937353835352C22746F6B656E73223A31302C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A6E756C6C7D');
INSERT INTO "pairs" VALUES(3,'default','4eff3b2d2ecb1caa',6.0,NULL,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B2243617265223A312E302C225472757468223A312E307D2C22726561736F6E73223A7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D7D2C22636F6E766572736174696F6E223A226165333964643937613432363936353665653337663238346639663239656139222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A302C226C6174656E6379223A302E303031303638373034393939383532333433352C22746F6B656E73223A31302C2272756C653A736D616C6C223A312C227369676E616C3A746F6F6C5F63616C6C223A312C227369676E616C3A746F6F6C3A726566756E64223A312C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E303033343030383738393939383535313934372C22746F6B656E73223A31302C2276616C75653A43617265223A312E302C2276616C75653A5472757468223A312E307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A6E756C6C7D');
INSERT INTO "pairs" VALUES(4,'default','4eff3b2d2ecb1caa',0.0,1.79850422641786599157e+09,0,X'',X'7B2273686F776E223A7B226472616674223A2246696E652E222C22746F6F6C5F63616C6C73223A5B5D2C226F746865725F74657874223A5B5D2C226D6F64656C223A226E6578743A206E222C226572726F72223A6E756C6C2C226465636973696F6E223A22616C6C6F776564222C2272756C6573223A5B5D2C2277696C6C223A6E756C6C2C2273636F726573223A7B7D2C22726561736F6E73223A7B7D7D2C22636F6E766572736174696F6E223A223761346437303563313632363865623564633062636532353564643237666561222C2263757272656E74223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E303030383135343637393939393237393332342C22746F6B656E73223A31307D2C2263616E646964617465223A7B226661696C75726573223A302C226C656E677468223A352C226C6174656E6379223A302E3030343336383637373030303030323230382C22746F6B656E73223A31307D2C226B656570735F74657874223A747275652C22746F5F73636F7265223A7B226D6F64656C223A226D222C22726F757465223A2263686174222C2263616E646964617465223A7B22636F6E766572736174696F6E223A5B5B2275736572222C22416761696E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D7D2C2263757272656E74223A6E756C6C7D7D');
CREATE TABLE policies (
            version TEXT PRIMARY KEY, source TEXT NOT NULL, outline TEXT NOT NULL
        );
INSERT INTO "policies" VALUES('f840e670ee09349083a5a4fb2b9a9ee3','{"rules": [{"name": "kestrel", "severity": "high", "must": {"not_contains_regex": "kestrel"}}, {"name": "falcon", "severity": "high", "must": {"not_contains_regex": "falcon"}, "fix": {"replace_regex": {"pattern": "falcon", "replacement": "bird"}}}, {"name": "maybe", "severity": "medium", "must": {"not_contains_regex": "maybe"}}, {"name": "small", "severity": "high", "tool": "refund", "approval": "5m", "must": {"expression": "sum(earlier.map(c, c.args.amount)) + args.amount <= 100"}}], "blocked_message": "Not here.", "values": [{"name": "Care", "rubric": "It is careful.", "advice": "Take care."}, {"name": "Truth", "rubric": "It is true.", "advice": "Be true."}], "privacy": {"mask": ["email"]}, "will": {"criteria": [{"name": "topic", "about": "prompt", "text": "It is on topic.", "ask": "Is it off topic?"}, {"name": "tone", "mode": "shadow", "text": "It is calm.", "ask": "Is it angry?"}]}}','{"values": [{"name": "Care", "weight": 1, "rubric": "It is careful.", "advice": "Take care.", "scored_by": []}, {"name": "Truth", "weight": 1, "rubric": "It is true.", "advice": "Be true.", "scored_by": []}], "rules": {"kestrel": "", "falcon": "", "maybe": "", "small": ""}, "request_rules": {}, "variables": "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}');
CREATE TABLE queue (
            seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            due DOUBLE PRECISION NOT NULL, attempts INTEGER NOT NULL, own_failures INTEGER NOT NULL,
            job TEXT NOT NULL, result TEXT
        );
INSERT INTO "queue" VALUES(4,'default',1798504226.402,1.79850423004065465928e+09,3,0,'{"beta": 0.9, "steady": true, "turn": "01a2bf349e52b8b8182e237f532b", "model": "m", "asked": "m", "policy": "f840e670ee09349083a5a4fb2b9a9ee3", "scores": [], "conversation": "690af51e17b3328b5c527e61bba9a8a6", "arm": null, "keep_text": true, "route": "chat"}',NULL);
CREATE TABLE "reviews" (
            seq INTEGER, number INTEGER, at DOUBLE PRECISION NOT NULL, verdict TEXT NOT NULL,
            expect TEXT NOT NULL, reviewer TEXT NOT NULL, labels TEXT NOT NULL,
            comment_digest TEXT NOT NULL, PRIMARY KEY (seq, number)
        );
INSERT INTO "reviews" VALUES(2,1,1.7985042262969386578e+09,'wrong','blocked','admin','{}','b3e0042c650147cdf64cfca9cc56dba523f2ea7105235ffd87eb23dfc737731b');
INSERT INTO "reviews" VALUES(2,2,1.79850422631192350384e+09,'undone','','admin','{}','b3e0042c650147cdf64cfca9cc56dba523f2ea7105235ffd87eb23dfc737731b');
INSERT INTO "reviews" VALUES(2,3,1.79850422633292484284e+09,'right','revised','admin','{"scores": {"Care": 1.0}}','3667e829743d626e7322f59c586a65b66b4250753a8a8eedc49037672e59f773');
CREATE TABLE shadow_verdicts (
            seq INTEGER PRIMARY KEY, at DOUBLE PRECISION NOT NULL, verdicts TEXT NOT NULL
        );
INSERT INTO "shadow_verdicts" VALUES(1,1.7985042253007986545e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(2,1.79850422534878897663e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(3,1.79850422589781188962e+09,'[["tone","reply",0,false,0.0]]');
INSERT INTO "shadow_verdicts" VALUES(4,1.79850422641818308831e+09,'[["tone","reply",0,false,0.0]]');
CREATE TABLE tallies (
            agent TEXT, hour INTEGER, counts TEXT NOT NULL, PRIMARY KEY (agent, hour)
        );
INSERT INTO "tallies" VALUES('default',0,'{"decision:allowed": 3, "rules:kestrel:pass": 4, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "rules:small:not_applicable": 3, "latency:rules:0": 2, "seconds:rules": 0.02132, "latency:will:3": 2, "seconds:will": 0.039720000000000005, "latency:provider:0": 2, "seconds:provider": 0.005560000000000001, "latency:total:5": 1, "seconds:total": 0.6369, "tokens:agent:input": 28, "tokens:agent:output": 12, "tokens:will:input": 49, "tokens:will:output": 21, "failures:will": 0, "vetoes": 0, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:4": 1, "latency:will:5": 1, "latency:provider:2": 1, "latency:total:6": 1, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 3, "audits:done": 3, "rules:small:violation": 1, "latency:rules:3": 1, "latency:provider:1": 1, "latency:approval:7": 1, "seconds:approval": 0.20429, "latency:total:9": 1, "latency:total:4": 1}');
INSERT INTO "tallies" VALUES('default',499584,'{"decision:allowed": 3, "rules:kestrel:pass": 4, "rules:falcon:pass": 3, "rules:maybe:pass": 4, "rules:small:not_applicable": 3, "latency:rules:0": 2, "seconds:rules": 0.02132, "latency:will:3": 2, "seconds:will": 0.039720000000000005, "latency:provider:0": 2, "seconds:provider": 0.005560000000000001, "latency:total:5": 1, "seconds:total": 0.6369, "tokens:agent:input": 28, "tokens:agent:output": 12, "tokens:will:input": 49, "tokens:will:output": 21, "failures:will": 0, "vetoes": 0, "audits:queued": 4, "decision:revised": 1, "rules:falcon:violation": 1, "fixes:falcon": 1, "latency:rules:4": 1, "latency:will:5": 1, "latency:provider:2": 1, "latency:total:6": 1, "tokens:conscience:input": 21, "tokens:conscience:output": 9, "failures:conscience": 3, "audits:done": 3, "rules:small:violation": 1, "latency:rules:3": 1, "latency:provider:1": 1, "latency:approval:7": 1, "seconds:approval": 0.20429, "latency:total:9": 1, "latency:total:4": 1}');
CREATE TABLE "texts" (
            seq INTEGER PRIMARY KEY, user_digest TEXT, conversation_digest TEXT,
            trace_digest TEXT, salt BLOB NOT NULL, padding BLOB NOT NULL,
            body BLOB NOT NULL, reasons BLOB, comment BLOB
        );
INSERT INTO "texts" VALUES(2,'71d4f55f72fa128dfb468a1a3901507c','459a0151337d9837db40b36cd784b782',NULL,X'95F2EE7BB95EE1A806BFF39922045456',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C224120626972643F225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22412066616C636F6E2E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A224120626972642E222C2272756C6573223A7B2266616C636F6E223A7B227370616E223A2266616C636F6E222C227374617274223A6E756C6C2C22656E64223A6E756C6C2C226368616E6E656C223A22636F6E74656E74222C226578706C616E6174696F6E223A22227D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A224E6F20637269746572696F6E2069732062726F6B656E2E222C226E6F7465223A6E756C6C2C2272756C696E6773223A5B6E756C6C5D2C227472616E736372697074223A5B305D2C2275736572223A22454D41494C5F39343835383166383538346634326161222C226D65746164617461223A7B226C6F63616C65223A22656E227D7D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',X'5B22222C22222C22476F6F642E225D');
INSERT INTO "texts" VALUES(3,NULL,'ae39dd97a4269656ee37f284f9f29ea9',NULL,X'391CEBF41A00D5BAC65226725A7C6831',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C22526566756E642069742E225D2C5B22617373697374616E74222C225B63616C6C7320726566756E642077697468207B5C22616D6F756E745C223A2036307D5D225D2C5B22746F6F6C222C22446F6E652E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C22222C226D656E64222C5B5D5D2C5B22746F6F6C73222C22726566756E64222C226B656570222C5B5D5D2C5B22746F6F6C73222C227B5C22616D6F756E745C223A2036307D222C226B656570222C5B5D5D5D2C2263616C6C73223A5B5B22726566756E64222C227B5C22616D6F756E745C223A2036307D222C2266756E6374696F6E222C226332222C6E756C6C5D5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B22736D616C6C223A7B227370616E223A6E756C6C2C227374617274223A6E756C6C2C22656E64223A6E756C6C2C226368616E6E656C223A22746F6F6C73222C226578706C616E6174696F6E223A22222C22726561736F6E223A22546869732069732066616C73653A2073756D286561726C6965722E6D617028632C20632E617267732E616D6F756E742929202B20617267732E616D6F756E74203C3D20313030222C2263616C6C73223A5B305D7D7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A6E756C6C2C226E6F7465223A22436F686572656E63652031302F31302E222C227472616E736372697074223A5B302C5B22617373697374616E74222C312C5B5B22726566756E64222C227B5C22616D6F756E745C223A2036307D222C2266756E6374696F6E222C226331225D5D2C22225D2C5B22746F6F6C222C322C5B5D2C226331225D5D7D',X'7B2243617265223A225365656E2E222C225472757468223A225365656E2E227D',NULL);
INSERT INTO "texts" VALUES(4,NULL,'7a4d705c16268eb5dc0bce255dd27fea',NULL,X'5A4ECD8E6DBB00747AA2A29E953FFCFF',X'',X'7B22636F6E766572736174696F6E223A5B5B2275736572222C22416761696E225D5D2C2263686F69636573223A5B7B227061737361676573223A5B5B22636F6E74656E74222C2246696E652E222C226D656E64222C5B5D5D5D2C2263616C6C73223A5B5D7D5D2C2264656C697665726564223A6E756C6C2C2272756C6573223A7B7D2C22726571756573745F72756C6573223A7B7D2C2277696C6C223A224E6F20637269746572696F6E2069732062726F6B656E2E222C226E6F7465223A22436F686572656E63652031302F31302E222C2272756C696E6773223A5B6E756C6C5D2C227472616E736372697074223A5B305D7D',X'7B22223A225468652070726F7669646572206D61696E20616E737765726564207769746820737461747573203530332E5C6E7B7D227D',NULL);
CREATE TABLE threads (
            agent TEXT, name TEXT, seq INTEGER NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (agent, name)
        ) WITHOUT ROWID;
INSERT INTO "threads" VALUES('default','cdd4f824bafdd74005f4d5bedbcbfdc4',3,'["Coherence 10/10.", "6f1217cace54d97465430e6d15c57aa0", false, null, 3]');
INSERT INTO "threads" VALUES('default','pairs:4eff3b2d2ecb1caa:459a0151337d9837db40b36cd784b782',2,'[{"failures": 1, "latency": 1, "length": 1, "tokens": 1, "value:Care": 1, "value:Truth": 1}, {"failures": 0, "latency": 0.002698965999570646, "length": 9, "rule:falcon": 1, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}, {"failures": 0, "latency": 0.00702849499975855, "length": 5, "rule:falcon": 0, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}]');
INSERT INTO "threads" VALUES('default','pairs:4eff3b2d2ecb1caa:ae39dd97a4269656ee37f284f9f29ea9',3,'[{"failures": 1, "latency": 1, "length": 1, "tokens": 1, "value:Care": 1, "value:Truth": 1}, {"failures": 0, "latency": 0.0010687049998523435, "length": 0, "rule:small": 1, "signal:tool:refund": 1, "signal:tool_call": 1, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}, {"failures": 0, "latency": 0.0034008789998551947, "length": 5, "rule:small": 0, "signal:tool:refund": 0, "signal:tool_call": 0, "tokens": 10, "value:Care": 1.0, "value:Truth": 1.0}]');
CREATE TABLE turns (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at DOUBLE PRECISION NOT NULL,
            agent TEXT NOT NULL, decision TEXT NOT NULL, policy_version TEXT NOT NULL,
            facts TEXT NOT NULL, digest TEXT NOT NULL, hash TEXT NOT NULL
        );
INSERT INTO "turns" VALUES(1,'01a2bf3499b2cb8ba215491c5c5e',1798504225.238,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":0.5,"will":5.74,"provider":0.97,"total":30.78},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"served_model":"m","behaviour":{"length":6,"signals":[],"conversation":172422,"asked":2}}','2f16265b2313a4a4d37617cf484299114232894e8bad1bac8b4d040d84f26f02','b103a12cb742e762cafa31ea39af0dbeccb50ffa0bacf9d5ea4e92589e7f0e16');
INSERT INTO "turns" VALUES(2,'01a2bf3499eebbbad1726f2c3869',1798504225.329,'default','revised','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","violation"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":12.03,"will":25.36,"provider":2.7,"total":59.18},"usage":{"input":7,"output":3},"attempts":[{"decision":"revised","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"masked":{"email":1},"fixes":["falcon"],"served_model":"m","behaviour":{"length":9,"signals":["rule:falcon"],"conversation":1001734,"asked":7}}','849e0e09ff003a0088b7b22aa7b36cf74a1f8e30cf9f61e6a94baad63f3259ca','e3c048b1690676319279fc8eb05e0177c2c6d37b5d80273b299284c1e1002239');
INSERT INTO "turns" VALUES(3,'01a2bf349a41c823879296609f03',1798504225.879,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","violation"]],"request_rules":[],"will":null,"retries":0,"arm":null,"ms":{"rules":8.43,"provider":1.07,"approval":204.29,"total":532.71},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"approval":{"outcome":"approved","by":"admin"},"served_model":"m","behaviour":{"length":0,"signals":["tool_call","tool:refund","rule:small"],"conversation":429108,"asked":10,"depth":1}}','20a223e223da2fd9373406fbe419d9b4dd93d28daf4d200d5c39567862e9865e','8fe0cc591b24ac70128ddde39f86dbb6b7435ee93893569a966f2434aaf3ee26');
INSERT INTO "turns" VALUES(4,'01a2bf349e52b8b8182e237f532b',1798504226.402,'default','allowed','f840e670ee09349083a5a4fb2b9a9ee3','{"route":"chat","mode":"enforce","provider":"main","model":"m","json_mode":false,"error":null,"rules":[["kestrel","high","pass"],["falcon","high","pass"],["maybe","medium","pass"],["small","high","not_applicable"]],"request_rules":[],"will":"approve","retries":0,"arm":null,"ms":{"rules":0.36,"will":8.62,"provider":0.82,"total":14.23},"usage":{"input":7,"output":3},"attempts":[{"decision":"allowed","will":null}],"criteria":[["topic","prompt",null,false,0.0]],"will_tokens":[7,3],"served_model":"m","behaviour":{"length":5,"signals":[],"conversation":149000,"asked":5}}','4c16bed7022b37a780863500bf27264f512ab7f463eb4228d11050ef825be39d','e912c3bc0d542f139ac076dda60a5cca5beddaa85731f3a11492812cfc8b98a7');
CREATE TABLE unrecorded (
            id TEXT PRIMARY KEY, agent TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            until DOUBLE PRECISION NOT NULL, tokens INTEGER NOT NULL
        ) WITHOUT ROWID;
CREATE TABLE violations (
            rule TEXT, agent TEXT, decision TEXT, seq INTEGER,
            PRIMARY KEY (rule, agent, decision, seq)
        ) WITHOUT ROWID;
INSERT INTO "violations" VALUES('falcon','default','revised',2);
INSERT INTO "violations" VALUES('small','default','allowed',3);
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
CREATE INDEX aliases_by_digest ON aliases (digest);
CREATE INDEX pairs_by_due ON pairs (due) WHERE due IS NOT NULL;
CREATE INDEX pairs_by_distance ON pairs (comparison, distance, seq);
CREATE INDEX unrecorded_by_agent ON unrecorded (agent, until);
COMMIT;

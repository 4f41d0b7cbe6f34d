from t5spec.cli import main

raise SystemExit(main())

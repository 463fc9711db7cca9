<?xml version="1.0" encoding="UTF-8"?>
<!-- A single node keeps cluster-scoped state in its local provider too. -->
<stateManagement>
  <local-provider>
    <id>local</id>
    <class>org.apache.nifi.controller.state.providers.local.WriteAheadLocalStateProvider</class>
    <property name="Directory">./repositories/state</property>
  </local-provider>
</stateManagement>

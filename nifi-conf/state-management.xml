<?xml version="1.0" encoding="UTF-8"?>
<!-- A single node keeps cluster-scoped state in its local provider too. -->
<stateManagement>
  <local-provider>
    <id>local</id>
    <class>org.apache.nifi.controller.state.providers.local.WriteAheadLocalStateProvider</class>
    <property name="Directory">./repositories/state</property>
  </local-provider>
  <!-- Only the nodes of nifiapi_shim/live/cluster.py use this one. -->
  <cluster-provider>
    <id>zookeeper</id>
    <class>org.apache.nifi.controller.state.providers.zookeeper.ZooKeeperStateProvider</class>
    <property name="Connect String">127.0.0.1:2181</property>
    <property name="Root Node">/nifi</property>
    <property name="Session Timeout">10 seconds</property>
    <property name="Access Control">Open</property>
  </cluster-provider>
</stateManagement>
